// An application that calls dns.lookup() at a fixed rate, however slowly the answers come.
//
// usage: node lookups.js '{"names": 100, "rate": 500, "seconds": 10, "patience_s": 5}'
//
// Prints "start" at the first call. At the end it prints a JSON array with each call's time in
// milliseconds, or null if the right address did not come within patience_s. With "fill": true it
// looks each name up once instead, all at the same moment.
'use strict';

const dns = require('node:dns');
const { addressOf, chooseHost, nameOf, pace } = require('./workload');

const { names, rate, seconds, patience_s: patienceS, fill } = JSON.parse(process.argv[2]);
const calls = fill ? names : Math.round(rate * seconds);
const timesMs = new Array(calls).fill(null);
let finished = 0;

// Node cannot exit while getaddrinfo() hangs in its pool, so the caller ends this process.
function report() {
  console.log(JSON.stringify(timesMs));
}

function lookUp(call, host) {
  const startMs = performance.now();
  dns.lookup(nameOf(host), (error, address) => {
    const timeMs = performance.now() - startMs;
    if (!error && address === addressOf(host) && timeMs <= patienceS * 1000) timesMs[call] = timeMs;
    if (++finished === calls) report();
  });
}

console.log('start');
pace(calls, fill ? Infinity : rate, (call) => lookUp(call, fill ? call : chooseHost(names)))
  .then(() => setTimeout(report, patienceS * 1000));
