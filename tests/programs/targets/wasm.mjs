// Runs the module made of wasm.rs, whose path is the argument, in a host that offers it nothing.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
assert.deepEqual(WebAssembly.Module.imports(module), []);
for (const callsInit of [false, true]) {
  assert.equal(new WebAssembly.Instance(module).exports.run(100, callsInit), 10100);
}
console.log("the module runs, and records nothing");
