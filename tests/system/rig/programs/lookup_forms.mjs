// Looks names up in every way that Node offers, and prints a line for what each call gave.
// It ends with the metrics at the URL in its argument, if there is one.
import dns, { lookup } from 'node:dns';
import { lookup as lookupPromise } from 'node:dns/promises';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { inspect, promisify } from 'node:util';

const server = http.createServer((_, response) => response.end('hello')).listen(80, '127.0.0.1');
await once(server, 'listening');

const withCallback = (call, ...args) => new Promise((resolve) => {
  const request = call(...args, function (...results) {
    resolve([this === request, ...results.map((each) => each?.message ?? each)]);
  });
});

const usingThePool = [
  () => withCallback(dns.lookup, 'a.test'),
  () => withCallback(dns.lookup, 'a.test', 4),
  () => withCallback(dns.lookup, 'a.test', { all: true }),
  () => withCallback(dns.lookup, 'missing.test'),
  () => withCallback(lookup, 'a.test'),
  () => promisify(dns.lookup)('a.test'),
  () => dns.promises.lookup('a.test', { all: true }),
  () => lookupPromise('a.test'),
  () => lookupPromise('missing.test'),
  () => (lookupPromise('missing.test'), once(process, 'unhandledRejection').then(([e]) => e.code)),
  () => (lookup('a.test', () => { throw 'thrown'; }), once(process, 'uncaughtException')),
  () => once(net.connect(80, 'a.test').end(), 'lookup'),
  () => once(http.get('http://a.test').on('response', (r) => r.resume()), 'close'),
  () => fetch('http://a.test').then((response) => response.text()),
];
const others = [
  () => withCallback(dns.lookup, '192.0.2.9'),
  () => dns.lookup('a.test'),
  () => dns.lookup('a.test', { family: 5 }, () => {}),
  () => dns.lookup(7, () => {}),
  () => lookupPromise('a.test', { hints: -1 }),
  () => [lookup.name, lookup.length, lookupPromise.name, lookup === dns.lookup],
];

console.log(`${usingThePool.length} lookups`);
for (const form of [...usingThePool, ...others]) {
  try {
    console.log(inspect(await form(), { breakLength: Infinity }));
  } catch (error) {
    console.log(inspect({ ...error, message: error.message }, { breakLength: Infinity }));
  }
}
server.close();
server.closeAllConnections();

if (process.argv[2]) console.error(await (await fetch(process.argv[2])).text());
