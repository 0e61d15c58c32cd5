// A Stryker test runner that keeps the suites loaded. Jest would load the AWS SDK again for each file and mutant.
import { declareFactoryPlugin, PluginKind } from '@stryker-mutator/api/plugin';
import {
  determineHitLimitReached,
  DryRunStatus,
  TestStatus,
  toMutantRunResult,
} from '@stryker-mutator/api/test-runner';
import { build } from 'esbuild';
import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

/** Called once the process is in Stryker's sandbox, which does not change during a run. */
const suites = () => [
  ...['orphans', 'sweep'].flatMap((folder) =>
    readdirSync(`test/${folder}`)
      .filter((name) => name.endsWith('.test.ts'))
      .map((name) => `${folder}/${name}`),
  ),
  ...['clusters', 'verdicts'].map((name) => `scan/${name}.test.ts`),
  ...['cleanup', 'filling', 'mistakes', 'reliance', 'shared-rules'].map((name) => `binding/${name}.test.ts`),
  ...['finalize', 'follow-ups', 'groupless', 'retention'].map((name) => `reconcile/${name}.test.ts`),
];

/** Each survivor runs every test that reaches it. These repeat others' cases many times over, and would treble that. */
const REPETITIVE = /after any write|30 Services|two sweeps at once/;

/** The instrumented code reads the active mutant from here, and writes its coverage. */
const stryker = (globalThis.__stryker__ ??= {});

async function bundle() {
  const outfile = resolve(`suites-${process.pid}.mjs`);
  const contents = `
    import '../loopback.ts';
    import { describe } from './jest-globals.js';
    export { tests } from './jest-globals.js';
    ${suites()
      .map((path) => `describe('${path}', () => require('../${path}'));`)
      .join('\n')}`;
  await build({
    stdin: { contents, resolveDir: resolve('test/mutation') },
    alias: { '@jest/globals': resolve('test/mutation/jest-globals.js') },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    outfile,
  });
  return pathToFileURL(outfile).href;
}

async function runTest({ id, name, run }) {
  const start = performance.now();
  const outcome = await run().then(
    () => ({ status: TestStatus.Success }),
    (error) => ({ status: TestStatus.Failed, failureMessage: String(error).slice(0, 500) }),
  );
  return { id, name, timeSpentMs: performance.now() - start, ...outcome };
}

function createRunner() {
  let url, loaded;
  let loads = 0;
  /** By test id: how long it takes, and how well it has lately killed. Neighbouring mutants tend to share a killer. */
  const [costs, kills] = [new Map(), new Map()];
  const promise = ({ id }) => (0.02 + (kills.get(id) ?? 0)) / (costs.get(id) ?? 20);

  const load = async () => {
    const { tests } = await import(`${url}?${loads++}`);
    return tests
      .filter(({ name }) => !REPETITIVE.test(name))
      .map((test, index) => ({ ...test, id: String(index) }));
  };

  return {
    capabilities: () => ({ reloadEnvironment: true }),

    async init() {
      url = await bundle();
      loaded = await load();
    },

    async dryRun() {
      const tests = [];
      for (const test of loaded) {
        stryker.currentTestId = test.id;
        tests.push(await runTest(test));
        costs.set(test.id, tests.at(-1).timeSpentMs);
      }
      stryker.currentTestId = undefined;
      return { status: DryRunStatus.Complete, tests, mutantCoverage: stryker.mutantCoverage };
    },

    async mutantRun({ activeMutant, mutantActivation, testFilter, hitLimit }) {
      Object.assign(stryker, { activeMutant: activeMutant.id, hitCount: 0, hitLimit });
      const all = mutantActivation === 'static' ? await load() : loaded;
      const covering = all.filter(({ id }) => testFilter?.includes(id) ?? true);
      const tests = [];
      for (const test of covering.sort((a, b) => promise(b) - promise(a))) {
        const result = await runTest(test);
        const killed = result.status === TestStatus.Failed;
        tests.push(result);
        kills.set(test.id, (kills.get(test.id) ?? 0) * 0.7 + Number(killed));
        if (killed) break;
        costs.set(test.id, result.timeSpentMs);
      }
      return toMutantRunResult(
        determineHitLimitReached(stryker.hitCount, hitLimit) ?? { status: DryRunStatus.Complete, tests },
      );
    },
  };
}

export const strykerPlugins = [declareFactoryPlugin(PluginKind.TestRunner, 'bundled', createRunner)];
