// Runs a job on several cores. The workers run a bundle, in which a history takes half the time that it does under tsx.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { Job, Report } from './jobs.ts';

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** `onReport` returns true to stop the job. */
export async function runJob(
  job: Job,
  workers: number,
  onReport: (report: Report) => unknown,
  plugins: Plugin[] = [],
) {
  const outfile = pathOf(`../../node_modules/.cache/simulation-${process.pid}.mjs`);
  await build({
    entryPoints: [pathOf('worker.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    plugins,
  });
  const children = Array.from({ length: workers }, () =>
    fork(outfile, { execArgv: ['--max-semi-space-size=64'] }),
  );
  let isStopped = false;
  const stop = () => {
    isStopped = true;
    for (const child of children) child.kill();
  };
  const quit = () => {
    stop();
    process.exit(130);
  };
  process.once('SIGINT', quit).once('SIGTERM', quit);
  for (const [worker, child] of children.entries()) {
    child.on('message', (report: Report) => isStopped || (onReport(report) === true && stop()));
    child.send({ ...job, worker, workers });
  }
  const exits = await Promise.all(children.map((child) => once(child, 'close')));
  process.off('SIGINT', quit).off('SIGTERM', quit);
  await rm(outfile);
  if (exits.some(([code]) => code !== 0) && !isStopped) {
    throw new Error('A worker has died, so some histories have not run.');
  }
  return { isStopped };
}
