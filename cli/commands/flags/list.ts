import { InvalidArgumentError, Option } from 'commander';
import { compact, union } from 'es-toolkit';

/** A flag that can be repeated, or be given values with commas between them. */
export function listOption(flags: string, description: string, { commas = true } = {}): Option {
  return new Option(flags, description).argParser((text, earlier: string[] | undefined) => {
    const values = compact(commas ? text.split(',').map((each) => each.trim()) : [text]);
    if (values.length === 0) throw new InvalidArgumentError('Give at least one name.');
    return union(earlier ?? [], values);
  });
}
