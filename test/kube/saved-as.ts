const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le');

/** The forms of a kubeconfig that kubectl reads. */
export const SAVED_AS: [string, (text: string) => Buffer][] = [
  ['a byte-order mark', (text) => Buffer.from(`\uFEFF${text}`)],
  ["PowerShell's UTF-16", (text) => utf16(text.replaceAll('\n', '\r\n'))],
  ['big-endian UTF-16', (text) => utf16(text).swap16()],
  ['a leading and a trailing ---', (text) => Buffer.from(`---\n${text}\n---\n`)],
  ['a second document, which is ignored', (text) => Buffer.from(`${text}\n---\ncurrent-context: [other\n`)],
  ['a repeated key', (text) => Buffer.from(`current-context: other\n${text}`)],
];
