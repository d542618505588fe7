// node lookup.js lookup|resolve4 NAME: prints the addresses, or the error's code.
'use strict';

const dns = require('node:dns').promises;

const methods = {
  lookup: async (name) => (await dns.lookup(name, { all: true })).map((each) => each.address),
  resolve4: (name) => dns.resolve4(name),
};

const [method, name] = process.argv.slice(2);
methods[method](name).then(
  (addresses) => console.log(addresses.join(' ')),
  (error) => console.log(error.code),
);
