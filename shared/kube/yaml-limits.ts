import { Lexer } from 'yaml';

/**
 * The parser takes up to 50 bytes of memory for each byte of a string, and up to 1 kB for each token. Kubernetes
 * stores no object that comes near either limit.
 */
const MAX_MIB = 8;
const MAX_TOKENS = 500_000;

export const MAX_DOCUMENT_BYTES: number = MAX_MIB * 2 ** 20;
export const TOO_MANY_BYTES: string = `is larger than ${MAX_MIB} MiB`;

/** Why a text must not be given to the parser, if so: the end of a sentence about it. */
export function whyTooLarge(text: string): string | undefined {
  if (text.length > MAX_DOCUMENT_BYTES) return TOO_MANY_BYTES;
  if (text.length < MAX_TOKENS / 4) return undefined;
  const tokens = new Lexer().lex(text);
  for (let count = 0; count <= MAX_TOKENS; count++) if (tokens.next().done) return undefined;
  return `has more than ${MAX_TOKENS.toLocaleString('en-US')} YAML tokens`;
}
