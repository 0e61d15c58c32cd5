import { fileURLToPath } from 'node:url';
import { DEPLOYMENT_VARIABLE } from '../../shared/core/deployment.ts';
import { Child, type Env } from '../e2e/harness/child.ts';
import { program } from '../e2e/harness/programs.ts';
import { deployment } from '../infra/deployment.ts';

export const bundleOf = (name: string) =>
  fileURLToPath(new URL(`../../dist/functions/${name}/index.mjs`, import.meta.url));

/** Runs a script under Lambda's version of Node, with a function's environment. */
export function functionProcess(script: string, { flags = [] as string[], env = {} as Env } = {}): Child {
  return new Child('function', program('node24'), [...flags, '--input-type=module', '--eval', script], {
    env: { [DEPLOYMENT_VARIABLE]: JSON.stringify(deployment), ...env },
  });
}
