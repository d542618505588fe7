// node service.js [FILE]: looks a.test up 20 times a second, and keeps 16 reads of FILE going.
'use strict';

const dns = require('node:dns');
const fs = require('node:fs');

const READERS = 16;
const file = process.argv[2];

const read = () => fs.readFile(file, read);

setInterval(() => dns.lookup('a.test', () => {}), 50);
for (let i = 0; file && i < READERS; i++) read();
