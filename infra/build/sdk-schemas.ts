import { readFile } from 'node:fs/promises';
import type { Plugin } from 'esbuild';

/** Replaces each computed key that names a string constant, as in `{ [_xN]: _Ta }`, with that string. */
export function inlineConstantKeys(source: string): string {
  const declarations = source.matchAll(/^const (_\w+) = ("\w+");$/gm);
  const literals = new Map([...declarations].map(([, name, literal]) => [name, literal]));
  return source.replaceAll(/\[(_\w+)\](?=:)/g, (key, name: string) => literals.get(name) ?? key);
}

/**
 * An SDK client describes all its operations in one file, in objects with computed keys. esbuild must
 * assume that such a key has side effects, and so would keep half a megabyte of unused EC2 shapes.
 */
export const shakeSdkSchemas: Plugin = {
  name: 'shake-sdk-schemas',
  setup(build) {
    build.onLoad({ filter: /@aws-sdk.client-[\w-]+.dist-es.schemas.schemas_\d+\.js$/ }, async ({ path }) => ({
      contents: inlineConstantKeys(await readFile(path, 'utf8')),
    }));
  },
};
