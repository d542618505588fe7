// Decides which hosts an application calls, and when.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const HOT_NAMES = 5;
const HOT_SHARE = 0.8;

// The names and addresses of zone.h.
const nameOf = (host) => `h${String(host).padStart(8, '0')}.bench.example`;
const addressOf = (host) => `10.${host >> 16}.${(host >> 8) & 255}.${host & 255}`;

// Park and Miller's generator. Math.random() has no seed, and every server must get the same calls.
let seed = 1;
function random() {
  seed = (seed * 48271) % 0x7fffffff;
  return seed / 0x7fffffff;
}

function chooseHost(names) {
  if (names <= HOT_NAMES || random() < HOT_SHARE) {
    return Math.floor(random() * Math.min(names, HOT_NAMES));
  }
  return HOT_NAMES + Math.floor(random() * (names - HOT_NAMES));
}

// Makes `count` calls, at `rate` calls a second. If a timer fires late, all the calls that have
// become due are made at once.
async function pace(count, rate, call) {
  const startMs = performance.now();
  for (let i = 0; i < count; i++) {
    const dueMs = startMs + (i * 1000) / rate;
    while (performance.now() < dueMs) await sleep(dueMs - performance.now());
    call(i);
  }
}

module.exports = { addressOf, chooseHost, nameOf, pace };
