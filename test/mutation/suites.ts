// One file, so that the AWS SDK loads once for each mutant. The slow suites come last.
import { addEventHandler } from 'jest-circus';
import { readdirSync } from 'node:fs';

// One failure kills a mutant, so the remaining tests are skipped.
let killed = false;
addEventHandler((event) => {
  if (event.name === 'test_fn_failure') killed = true;
  if (event.name === 'test_start' && killed) event.test.mode = 'skip';
});

const FIRST = ['cleanup', 'sweep', 'ownership'].flatMap((folder) =>
  readdirSync(new URL(`../${folder}`, import.meta.url))
    .filter((name) => name.endsWith('.test.ts'))
    .map((name) => `${folder}/${name}`),
);
const LAST = ['finalize', 'retention', 'lifecycle'].map((name) => `reconcile/${name}.test.ts`);
const isSlow = (path: string) => Number(/restore|decide/.test(path));

for (const path of [...FIRST, ...LAST].sort((a, b) => isSlow(a) - isSlow(b))) await import(`../${path}`);
