import { execFile } from 'node:child_process';
import { renameSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build, type BuildOptions } from 'esbuild';
import { TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';
import { version } from '../../shared/core/version.ts';
import { thirdPartyLicenses } from './licenses.ts';
import { shakeSdkSchemas } from './sdk-schemas.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const DIST = join(ROOT, 'dist');

export async function bundle(options: BuildOptions & { outdir: string }): Promise<void> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    bundle: true,
    platform: 'node',
    target: 'node20',
    format: 'esm',
    // The SDK's ES modules can be tree-shaken; its CommonJS build cannot.
    mainFields: ['module', 'main'],
    // Bundled CommonJS still calls `require` for Node's own modules.
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
    define: { BUILT_VERSION: JSON.stringify(version()) },
    plugins: [shakeSdkSchemas],
    legalComments: 'none',
    logLevel: 'silent',
    ...options,
    metafile: true,
  });
  await writeFile(join(options.outdir, 'THIRD-PARTY-LICENSES.txt'), await thirdPartyLicenses(ROOT, metafile));
}

/** Builds `dist/NAME` aside and swaps it in whole, so that nobody runs a mix of two builds. */
export async function replace(name: string, fill: (directory: string) => Promise<unknown>): Promise<void> {
  await mkdir(DIST, { recursive: true });
  const scratch = await mkdtemp(join(DIST, '.build-'));
  const [fresh, target] = [join(scratch, name), join(DIST, name)];
  try {
    await fill(fresh);
    moveUnless('ENOENT', target, join(scratch, 'previous'));
    // A build that ran alongside has just put its own, equally fresh, result there.
    moveUnless('ENOTEMPTY', fresh, target);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function moveUnless(code: string, from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== code) throw error;
  }
}

/** `dist/functions/NAME/index.mjs`. The SDK is inside, so the code that was tested is the code that runs. */
export function buildFunctions(): Promise<void> {
  const names = Object.keys(TIMEOUT_SECONDS);
  const entryPoints = names.map((name) => ({ in: `functions/${name}.ts`, out: `${name}/index` }));
  return replace('functions', (outdir) =>
    bundle({ entryPoints, outdir, outExtension: { '.js': '.mjs' }, minify: true }),
  );
}

/** `dist/cli/berth.js`, split so that a verb loads only what it imports. */
export function buildCli(): Promise<void> {
  return replace('cli', async (outdir) => {
    await bundle({
      entryPoints: ['cli/berth.ts'],
      outdir,
      splitting: true,
      minifyWhitespace: true,
      minifySyntax: true,
    });
    await chmod(join(outdir, 'berth.js'), 0o755);
  });
}

/** `dist/construct/index.js` and its types. CDK stays outside: an app must hold only one copy of it. */
export function buildConstruct(): Promise<void> {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const project = join(ROOT, 'infra/tsconfig.types.json');
  return replace('construct', (outdir) =>
    Promise.all([
      bundle({ entryPoints: ['infra/index.ts'], outdir, external: ['aws-cdk-lib', 'constructs'] }),
      promisify(execFile)(process.execPath, [tsc, '--project', project, '--outDir', join(outdir, 'types')]),
    ]),
  );
}
