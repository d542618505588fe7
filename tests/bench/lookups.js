// An application that calls dns.lookup() at a fixed rate, however slowly the answers come.
//
// usage: node lookups.js '{"names": 100, "rate": 500, "seconds": 10, "patience_s": 5}'
//
// Prints "start" at the first call. At the end it prints a JSON array with each call's time in
// milliseconds, or null if the right address did not come within patience_s. With "fill": true it
// looks each name up once instead, all at the same moment.
'use strict';

const dns = require('node:dns');

const HOT_NAMES = 5;
const HOT_SHARE = 0.8;

const { names, rate, seconds, patience_s: patienceS, fill } = JSON.parse(process.argv[2]);
const calls = fill ? names : Math.round(rate * seconds);
const timesMs = new Array(calls).fill(null);
let finished = 0;

// The names and addresses of zone.h.
const nameOf = (host) => `h${String(host).padStart(8, '0')}.bench.example`;
const addressOf = (host) => `10.${host >> 16}.${(host >> 8) & 255}.${host & 255}`;

// Park and Miller's generator. Math.random() has no seed, and every server must get the same calls.
let seed = 1;
function random() {
  seed = (seed * 48271) % 0x7fffffff;
  return seed / 0x7fffffff;
}

function chooseHost() {
  if (names <= HOT_NAMES || random() < HOT_SHARE) {
    return Math.floor(random() * Math.min(names, HOT_NAMES));
  }
  return HOT_NAMES + Math.floor(random() * (names - HOT_NAMES));
}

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

// Calls follow the clock, so a late timer is made up for and the rate holds.
function run(startMs, call) {
  const due = fill ? calls : Math.min(calls, ((performance.now() - startMs) * rate) / 1000);
  for (; call < due; call++) lookUp(call, fill ? call : chooseHost());

  if (call < calls) setTimeout(run, 1, startMs, call);
  else setTimeout(report, patienceS * 1000);
}

console.log('start');
run(performance.now(), 0);
