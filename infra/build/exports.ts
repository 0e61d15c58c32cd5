import { mapKeys, mapValues } from 'es-toolkit';
import { zipSync } from 'fflate';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type FunctionName, TIMEOUT_SECONDS } from '../../shared/core/deployment.ts';
import { blueprintOf, functionIn } from '../export/blueprint.ts';
import { cloudFormationOf } from '../export/cloudformation.ts';
import { terraformOf } from '../export/terraform.ts';
import { DIST, replace } from './bundle.ts';

/** With a fixed time, the same code makes the same archive, and a deployment sees no change. */
function archiveOf(name: string): Uint8Array {
  const read = (path: string): Uint8Array => readFileSync(join(DIST, 'functions', path));
  const files = {
    'index.mjs': read(`${name}/index.mjs`),
    'THIRD-PARTY-LICENSES.txt': read('THIRD-PARTY-LICENSES.txt'),
  };
  return zipSync(files, { mtime: new Date(2020, 0, 1), os: 3, attrs: 0o100644 << 16 });
}

type Files = Record<string, string | Uint8Array>;

function write(name: string, files: Files): Promise<void> {
  return replace(name, async (folder) => {
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), content);
    }
  });
}

/** `dist/cloudformation` and `dist/terraform`, from the construct and the built functions. */
export async function buildExports(): Promise<void> {
  const archives = mapValues(TIMEOUT_SECONDS, (_, name) => archiveOf(name));
  // CloudFormation updates a function only if its file has a new name.
  const names = mapValues(
    archives,
    (bytes, name) => `${name}-${createHash('sha256').update(bytes).digest('hex').slice(0, 16)}.zip`,
  );
  const templates: Files = mapKeys(archives, (_, name) => `code/${names[name]}`);
  const modules: Files = {};

  for (const mode of ['controller', 'sweeper'] as const) {
    const blueprint = blueprintOf(mode);
    templates[`${mode}.json`] = `${JSON.stringify(cloudFormationOf(blueprint, mode, names), undefined, 1)}\n`;
    const used = Object.values(blueprint.resources).map(functionIn) as FunctionName[];
    const files: Files = terraformOf(blueprint, mode);
    for (const name of used.filter((each) => each in archives)) files[`code/${name}.zip`] = archives[name];
    for (const [path, content] of Object.entries(files)) modules[`${mode}/${path}`] = content;
  }
  await Promise.all([write('cloudformation', templates), write('terraform', modules)]);
}
