// Exports Prometheus metrics that show whether a Node.js service's DNS lookups wait for DNS, for
// the thread pool or for the event loop. See docs/applications.md.
//
// usage: [NEARDNS_PROBE=127.0.0.1:9254] node --require ./node-probe.js service.js
'use strict';

const { randomBytes } = require('node:crypto');
const dns = require('node:dns');
const http = require('node:http');
const { syncBuiltinESMExports } = require('node:module');
const { isIP } = require('node:net');
const { performance } = require('node:perf_hooks');
const { isMainThread } = require('node:worker_threads');

const PREFIX = 'neardns_nodejs_';
const DEFAULT_ADDRESS = '127.0.0.1:9254';
const PORTS = 16;
const SAMPLE_EVERY_MS = 500;
const BOUNDS_S = [0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, Infinity];

const header = (name, type, help) =>
  `# HELP ${PREFIX}${name} ${help}\n# TYPE ${PREFIX}${name} ${type}\n`;
const sample = (name, value) => `${PREFIX}${name} ${value}\n`;
const gauge = (name, help, value) => header(name, 'gauge', help) + sample(name, value);

class Histogram {
  counts = BOUNDS_S.map(() => 0);
  sumS = 0;

  observeSince(startMs) {
    const seconds = Math.max(0, performance.now() - startMs) / 1000;
    let bucket = 0;
    while (seconds > BOUNDS_S[bucket]) bucket++;
    this.counts[bucket]++;
    this.sumS += seconds;
  }

  format(name, help) {
    let text = header(name, 'histogram', help);
    let count = 0;
    for (const [i, bound] of BOUNDS_S.entries()) {
      count += this.counts[i];
      text += sample(`${name}_bucket{le="${bound === Infinity ? '+Inf' : bound}"}`, count);
    }
    return text + sample(`${name}_sum`, this.sumS) + sample(`${name}_count`, count);
  }
}

const lookupTime = new Histogram();
const poolWait = new Histogram();
const loopLag = new Histogram();
let lookupsInFlight = 0;

// libuv clamps the size of its pool like this, and gives lookups half of it, rounded up.
function lookupThreads() {
  const size = parseInt(process.env.UV_THREADPOOL_SIZE ?? '4', 10) || 1;
  return Math.ceil((size < 0 ? 1024 : Math.min(size, 1024)) / 2);
}

function formatMetrics() {
  return [
    gauge('lookups_in_flight', 'Lookups that run or wait for a thread.', lookupsInFlight),
    gauge('lookup_threads', 'Pool threads that may run lookups at once.', lookupThreads()),
    lookupTime.format('lookup_seconds', 'Time from dns.lookup() to its result or error.'),
    poolWait.format('pool_wait_seconds', 'Time that a trivial job waits for a pool thread.'),
    loopLag.format('loop_lag_seconds', 'Time by which a timer is late.'),
  ].join('');
}

function endLookup(startMs) {
  lookupsInFlight--;
  lookupTime.observeSince(startMs);
}

// A call that throws for its arguments is never counted.
function timeCallback(lookup, self, args) {
  const at = typeof args[1] === 'function' ? 1 : 2;
  const callback = args[at];
  if (typeof callback !== 'function') return Reflect.apply(lookup, self, args);

  const startMs = performance.now();
  args[at] = function (...results) {
    endLookup(startMs);
    return Reflect.apply(callback, this, results);
  };
  const request = Reflect.apply(lookup, self, args);
  lookupsInFlight++;
  return request;
}

// The caller gets the promise from finally(), so that Node still reports a rejection that the
// caller does not handle.
function timePromise(lookup, self, args) {
  const startMs = performance.now();
  const result = Reflect.apply(lookup, self, args);
  lookupsInFlight++;
  return result.finally(() => endLookup(startMs));
}

// A proxy keeps the function's name, its length and the symbol that util.promisify() reads.
function watchLookups(api, time) {
  const usesPool = (name) => typeof name === 'string' && name !== '' && !isIP(name);
  api.lookup = new Proxy(api.lookup, {
    apply: (lookup, self, args) => (usesPool(args[0]) ? time : Reflect.apply)(lookup, self, args),
  });
}

// Node does not expose the pool's queue, so this times a trivial job on its way through the pool.
// If the last job is still waiting, its wait so far is recorded, or a stuck pool would look idle.
let jobStartMs = null;
function samplePool() {
  if (jobStartMs !== null) return poolWait.observeSince(jobStartMs);

  jobStartMs = performance.now();
  randomBytes(1, () => {
    poolWait.observeSince(jobStartMs);
    jobStartMs = null;
  });
}

function keepSampling() {
  let dueMs = performance.now() + SAMPLE_EVERY_MS;
  setInterval(() => {
    loopLag.observeSince(dueMs);
    dueMs = performance.now() + SAMPLE_EVERY_MS;
    samplePool();
  }, SAMPLE_EVERY_MS).unref();
}

function respond(request, response) {
  const found = request.url.split('?')[0] === '/metrics';
  response.writeHead(found ? 200 : 404, {
    'Content-Type': 'text/plain; version=0.0.4',
    Connection: 'close',
  });
  response.end(found ? formatMetrics() : '');
}

// Each process of a cluster has a pool of its own, so each takes the first port that is free.
function serve(address) {
  const warn = (why) => console.error(`node-probe: cannot serve metrics on ${address}: ${why}`);
  const [, host, digits] = /^\[?(.+?)\]?:(\d+)$/.exec(address) ?? [];
  const first = Number(digits);
  if (!isIP(host) || first < 1 || first > 65535) return warn('NEARDNS_PROBE must be ADDRESS:PORT');

  const last = Math.min(first + PORTS - 1, 65535);
  let port = first;
  const server = http.createServer(respond).unref();
  server.on('connection', (socket) => socket.unref());
  server.on('error', (error) => {
    if (error.code === 'EADDRINUSE' && port < last) {
      server.listen({ host, port: ++port, exclusive: true });
    } else {
      warn(error.message);
    }
  });
  server.listen({ host, port, exclusive: true });
}

// Worker threads inherit --require, but they share the pool that the main thread watches.
if (isMainThread) {
  watchLookups(dns, timeCallback);
  watchLookups(dns.promises, timePromise);
  syncBuiltinESMExports();
  keepSampling();
  serve(process.env.NEARDNS_PROBE || DEFAULT_ADDRESS);
}
