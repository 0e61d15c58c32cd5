// The construct's props, as the parameters of a template and the variables of a module.
import { once } from 'es-toolkit';
import { readFileSync } from 'node:fs';
import type { Setting } from '../../shared/core/setting-types.ts';
import type { Settings } from '../../shared/core/settings.ts';
import { type BerthProps, PROPS } from '../props.ts';

export type InputName = Exclude<keyof BerthProps, 'mode'>;
export type Mode = Settings['mode'];

/** Each mode has a template and a module of its own, so `mode` is not an input. */
export function inputsOf(mode: Mode): [InputName, Setting][] {
  return Object.entries(PROPS).filter(
    ([name, { controllerOnly }]) => name !== 'mode' && (mode === 'controller' || !controllerOnly),
  ) as [InputName, Setting][];
}

const declarations = once(() =>
  ['../../shared/core/settings.ts', '../props.ts']
    .map((path) => readFileSync(new URL(path, import.meta.url), 'utf8'))
    .join(''),
);

/** The setting's doc comment, up to its first tag. As comments, the descriptions stay out of the functions' bundles. */
export function descriptionOf(name: InputName): string {
  const comment = new RegExp(String.raw`/\*\*((?:(?!\*/)[^])*)\*/\s*${name}:`).exec(declarations())?.[1];
  if (!comment) throw new Error(`The setting ${name} needs a doc comment.`);
  return comment
    .replaceAll(/\s*\n\s*\*?\s*/g, ' ')
    .replaceAll(/`| @.*/g, '')
    .trim();
}

/** Lambda allows 4 KB of environment, and the tags are the one part of it that can grow. */
export const MAX_TAGS_LENGTH = 2500;
