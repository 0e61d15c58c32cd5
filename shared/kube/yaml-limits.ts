/**
 * The parser takes up to 50 bytes of memory for each byte of a string, and up to 1 kB for each token. Kubernetes
 * stores no object that comes near either limit.
 */
const MAX_MIB = 8;
const MAX_TOKENS = 500_000;

export const MAX_DOCUMENT_BYTES: number = MAX_MIB * 2 ** 20;
export const TOO_MANY_BYTES: string = `is larger than ${MAX_MIB} MiB`;

/** Which limit a document is past, if any. The result ends a sentence about the document. */
export function whyOverLimit(length: number, tokens: number): string | undefined {
  if (length > MAX_DOCUMENT_BYTES) return TOO_MANY_BYTES;
  return tokens > MAX_TOKENS ? `has more than ${MAX_TOKENS.toLocaleString('en-US')} YAML tokens` : undefined;
}
