import { Readable } from 'node:stream';
import { stringify } from 'yaml';
import { readManifests } from '../../shared/commands/plan/manifests/read.ts';

/** Reads text or bytes as `-f -` would. */
export function piped(content: string | Buffer) {
  return readManifests(['-'], () => Readable.from([Buffer.from(content)]));
}

/** Reads objects as a file of YAML documents. */
export function manifestsOf(...objects: object[]) {
  return piped(objects.map((object) => stringify(object, { version: '1.1' })).join('---\n'));
}

export const messages = (all: { message: string }[]) => all.map(({ message }) => message);
