import { InvalidArgumentError } from 'commander';

/** A flag's parser, which refuses a value that does not match and prints the remedy. */
export function matching(pattern: RegExp, remedy: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text)) return text;
    throw new InvalidArgumentError(remedy);
  };
}
