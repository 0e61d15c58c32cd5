import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundle } from '../../infra/build/bundle.ts';
import { MEMORY_MB, TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';
import { program } from '../e2e/harness/programs.ts';
import type { Figure } from './figures.ts';

/** Lambda gives a function one whole core at this size, and a share of it below. */
const MB_FOR_A_CORE = 1769;
const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const BUNDLE = pathOf('../../node_modules/.cache/scale-process.mjs');

function invoke(what: 'sweep' | 'reconcile', share: number): { seconds: number; peakMib: number } {
  const young = Math.floor(MEMORY_MB[what] / 20);
  const flags = [`--max-old-space-size=${MEMORY_MB[what] - 2 * young}`, `--max-semi-space-size=${young}`];
  const env = { ...process.env, WHAT: what, SHARE: String(share) };
  const result = JSON.parse(execFileSync(program('node24'), [...flags, BUNDLE], { env, encoding: 'utf8' }));
  assert.deepEqual(result.complaints, []);
  return result;
}

export async function scaleFigures(): Promise<Figure[]> {
  await bundle({
    entryPoints: [pathOf('scale-process.ts')],
    outdir: dirname(BUNDLE),
    outExtension: { '.js': '.mjs' },
    minify: true,
  });
  return (['sweep', 'reconcile'] as const).flatMap((what) => {
    const [tenth, whole] = [invoke(what, 0.1), invoke(what, 1)];
    const label = what === 'sweep' ? 'sweep' : 'node rules';
    const cpuSeconds = (TIMEOUT_SECONDS[what] * MEMORY_MB[what]) / MB_FOR_A_CORE;
    return [
      {
        name: `${label}: peak resident memory`,
        value: whole.peakMib,
        unit: 'MiB',
        atMost: 0.7 * MEMORY_MB[what],
      },
      { name: `${label}: CPU time`, value: whole.seconds, unit: 's', atMost: 0.7 * cpuSeconds },
      {
        name: `${label}: CPU time over that at a tenth of the size`,
        value: whole.seconds / tenth.seconds,
        atMost: 12,
      },
    ];
  });
}
