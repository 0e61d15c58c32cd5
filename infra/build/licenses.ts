import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';

/** The licence texts of the packages in a bundle, which their terms require to go with it. */
export async function thirdPartyLicenses(root: string, { outputs }: Metafile): Promise<string> {
  const inputs = Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));

  const namesByText = new Map<string, string[]>();
  for (const path of [...packages].sort()) {
    const text = await licenseOf(join(root, path));
    namesByText.set(text, [...(namesByText.get(text) ?? []), path.replace(/^.*node_modules\//, '')]);
  }
  return [...namesByText]
    .map(([text, names]) => `${names.join('\n')}\n\n${text}\n`)
    .join(`\n${'-'.repeat(80)}\n\n`);
}

async function licenseOf(directory: string): Promise<string> {
  const files = (await readdir(directory)).filter((name) => /^(licen[cs]e|notice)/i.test(name));
  const texts = await Promise.all(files.map((name) => readFile(join(directory, name), 'utf8')));
  if (texts.length > 0) return texts.join('\n').trim();
  const manifest = await readFile(join(directory, 'package.json'), 'utf8');
  return `Licence: ${(JSON.parse(manifest) as { license?: string }).license ?? 'not stated'}`;
}
