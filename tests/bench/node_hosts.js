// The web server behind every host that node_service.js calls. It closes no idle connection.
'use strict';

require('node:http')
  .createServer({ keepAliveTimeout: 0 }, (request, response) => response.end('ok'))
  .listen({ host: '0.0.0.0', port: 80, backlog: 4096 }, () => console.log('listening'));
