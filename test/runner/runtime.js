// Jest gives each test file a sandbox, and loads the AWS SDK and berth into each one. That takes longer than most
// files' tests, and code runs slower there. This runtime loads with Node's own `import`, so once for each worker.
// The files of one worker therefore share modules: `jest.mock` and fake timers are not available.
import Runtime from 'jest-runtime';
import { createRequire, register } from 'node:module';
import { pathToFileURL } from 'node:url';
import { useGlobals } from './globals.js';

const require = createRequire(import.meta.url);
const { env } = process;

register('./hooks.js', import.meta.url);
process.setSourceMapsEnabled(true);

let loads = 0;

export default class SharedModulesRuntime extends Runtime {
  #variables = { ...env };

  /** Loads jest-circus, whose list of tests and event handlers must be new for each file. */
  requireInternalModule(path) {
    delete require.cache[path];
    delete globalThis[Symbol.for('EVENT_HANDLERS')];
    return require(path);
  }

  setGlobalsForRuntime(globals) {
    useGlobals(globals);
  }

  unstable_shouldLoadAsEsm() {
    return true;
  }

  /** Loads a set-up file or a test file. The query makes Node run a set-up file again for each test file. */
  unstable_importModule(path) {
    // Jest's formatter knows only the source maps of Jest's own transforms.
    Error.prepareStackTrace = undefined;
    // Jest asks for 100 frames, which slows every injected fault.
    Error.stackTraceLimit = 20;
    return import(`${pathToFileURL(path).href}?${loads++}`);
  }

  /** The next file must not see what this file did to the environment variables. */
  teardown() {
    super.teardown();
    for (const name of Object.keys(env)) delete env[name];
    process.env = Object.assign(env, this.#variables);
  }
}
