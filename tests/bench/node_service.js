// A service that calls many hosts over HTTP and reads a file, each at a fixed rate.
//
// usage: node node_service.js '{"client": "plain", "names": 100, "rate": 500, "read_rate": 50,
//                               "seconds": 10, "patience_s": 5}'
//
// Prints "start" at the first call. At the end it prints a JSON object with a list of
// [start, duration] in milliseconds of CLOCK_MONOTONIC for each kind of work. The duration is null
// for work that failed or had not ended.
'use strict';

const dns = require('node:dns');
const fs = require('node:fs');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');
const { addressOf, chooseHost, nameOf, pace } = require('./workload');

const LAG_EVERY_MS = 10;

const settings = JSON.parse(process.argv[2]);
const { names, rate, read_rate: readRate, seconds, patience_s: patienceS } = settings;
const spans = { lookup: [], request: [], read: [], lag: [] };
let unfinished = 0;

const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

// Starts timing one piece of work, and returns the function that records its end.
function begin(kind) {
  const span = [nowMs(), null];
  spans[kind].push(span);
  unfinished++;
  return (succeeded) => {
    if (succeeded) span[1] = nowMs() - span[0];
    unfinished--;
  };
}

// c-ares needs no thread. It asks for IPv4 alone here, and ignores the search list.
function resolveLookup(name, options, callback) {
  dns.resolve4(name, (error, addresses) => {
    if (error) callback(error);
    else if (options.all) callback(null, addresses.map((address) => ({ address, family: 4 })));
    else callback(null, addresses[0], 4);
  });
}

const CLIENTS = {
  plain: () => ({ lookup: dns.lookup, keepAlive: false }),
  'keep-alive': () => ({ lookup: dns.lookup, keepAlive: true }),
  resolve: () => ({ lookup: resolveLookup, keepAlive: false }),
  cacheable: () => ({ lookup: new (require('cacheable-lookup'))().lookup, keepAlive: false }),
};

const { lookup, keepAlive } = CLIENTS[settings.client]();
const agent = new http.Agent({
  keepAlive,
  lookup(name, options, callback) {
    const end = begin('lookup');
    lookup(name, options, (error, ...results) => {
      end(!error);
      callback(error, ...results);
    });
  },
});

async function request(host) {
  const end = begin('request');
  end(await new Promise((resolve) => {
    http.get({ host: nameOf(host), agent }, (response) => {
      const reachedHost = response.socket.remoteAddress === addressOf(host);
      response.resume().on('end', () => resolve(reachedHost));
    }).on('error', () => resolve(false));
  }));
}

function read() {
  const end = begin('read');
  fs.readFile(__filename, (error) => end(!error));
}

function sampleLag() {
  const dueMs = nowMs() + LAG_EVERY_MS;
  setTimeout(() => {
    spans.lag.push([dueMs, Math.max(0, nowMs() - dueMs)]);
    sampleLag();
  }, LAG_EVERY_MS);
}

async function main() {
  // The DNS caches start full, so for a fair comparison keep-alive starts with a connection to
  // every host.
  if (keepAlive) await Promise.all(Array.from({ length: names }, (_, host) => request(host)));

  console.log('start');
  sampleLag();
  await Promise.all([
    pace(rate * seconds, rate, () => request(chooseHost(names))),
    pace(readRate * seconds, readRate, read),
  ]);

  const deadlineMs = nowMs() + patienceS * 1000;
  while (unfinished > 0 && nowMs() < deadlineMs) await sleep(50);
  // Node cannot exit while getaddrinfo() hangs in its pool, so the caller ends this process.
  console.log(JSON.stringify(spans));
}

main();
