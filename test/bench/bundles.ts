import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { buildFunctions } from '../../infra/build/bundle.ts';
import { shakeSdkSchemas } from '../../infra/build/sdk-schemas.ts';
import { TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';
import { ROOT } from '../e2e/harness/berth.ts';
import { percentile, type Figure } from './figures.ts';
import { bundleOf, functionProcess } from './function-process.ts';

const ROUNDS = 15;

/** The text of a file in `functions/`, and of those beside it that it imports. */
function sourcesOf(name: string): string[] {
  const text = readFileSync(join(ROOT, `functions/${name}.ts`), 'utf8');
  return [text, ...[...text.matchAll(/from '\.\/([\w-]+)\.ts'/g)].flatMap(([, each]) => sourcesOf(each!))];
}

/** A module that exports the SDK clients which a function imports, and nothing else. */
function clientsOf(name: string, locate = (module: string) => module): string {
  const source = [...new Set(sourcesOf(name))];
  return [...source.join('').matchAll(/^import \{ (\w+Client)(?:, [^}]+)? \} from '(@aws-sdk\/[\w-]+)'/gm)]
    .map(([, client, module]) => `export { ${client} } from ${JSON.stringify(locate(module!))};`)
    .join('\n');
}

/** The two meanings of "just the SDK clients": as npm installs them, and bundled as the functions are. */
async function baselines(name: string, directory: string) {
  const [installed, bundled] = [join(directory, `${name}.mjs`), join(directory, `${name}.bundled.mjs`)];
  writeFileSync(installed, clientsOf(name, createRequire(import.meta.url).resolve));
  await build({
    stdin: { contents: clientsOf(name), resolveDir: ROOT },
    outfile: bundled,
    bundle: true,
    minify: true,
    platform: 'node',
    format: 'esm',
    mainFields: ['module', 'main'],
    plugins: [shakeSdkSchemas],
  });
  return { installed, bundled };
}

async function importMs(path: string): Promise<number> {
  const script = `const start = performance.now(); await import(${JSON.stringify(path)}); console.log(performance.now() - start);`;
  return Number(await functionProcess(script).output());
}

/** Each import is in a new process, and the files take turns so that all meet the same load. */
async function medianImportMs(paths: string[]): Promise<number[]> {
  const samples = paths.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, path] of paths.entries()) samples[index]!.push(await importMs(path));
  }
  return samples.map((each) => percentile(each, 50));
}

export async function bundleFigures(): Promise<Figure[]> {
  await buildFunctions();
  const directory = mkdtempSync(join(tmpdir(), 'berth-bench-'));
  const figures: Figure[] = [];
  try {
    for (const name of Object.keys(TIMEOUT_SECONDS)) {
      const { installed, bundled } = await baselines(name, directory);
      const [own, ...others] = await medianImportMs([bundleOf(name), installed, bundled]);
      figures.push(
        { name: `${name}: size`, value: statSync(bundleOf(name)).size / 2 ** 20, unit: 'MiB', atMost: 1.3 },
        { name: `${name}: import`, value: own!, unit: 'ms' },
        ...['as installed', 'bundled alike'].map((how, index) => ({
          name: `${name}: over its SDK clients ${how}`,
          value: own! / others[index]!,
          atMost: 1.5,
          note: `they take ${others[index]!.toFixed(0)} ms`,
        })),
      );
    }
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
  return figures;
}
