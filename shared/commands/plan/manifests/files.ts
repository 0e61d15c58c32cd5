import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ConfigurationError, messageOf } from '../../../core/failure.ts';
import { printable } from '../../../core/text.ts';

const MAX_MIB = 32;

export interface TextFile {
  /** The path as the user gave it, or `<stdin>`. */
  file: string;
  /** With LF line ends, and no byte-order mark. */
  text: string;
}

export function unreadable(where: string, why: string): ConfigurationError {
  return new ConfigurationError(printable(`${where}: ${why}`));
}

/** The parser does not take a lone CR for a line end. Replacing millions of them in one call takes gigabytes. */
function withLineFeeds(text: string): string {
  return text.replaceAll(/[^]{1,65536}\n?/g, (block) => block.split(/\r\n?/).join('\n'));
}

async function readText(file: string, stream: AsyncIterable<Buffer>): Promise<TextFile> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_MIB * 2 ** 20) {
      throw unreadable(file, `It is larger than ${MAX_MIB} MiB. Split it, or pass only the Services.`);
    }
    chunks.push(chunk);
  }
  const text = legacyHookDecode(Buffer.concat(chunks));
  if (text.includes('\0')) throw unreadable(file, 'It is not text. Save it as YAML or JSON, in UTF-8.');
  // Files that were joined with `cat` each bring their own byte-order mark.
  return { file, text: withLineFeeds(text).replaceAll(/^\uFEFF+/gm, '') };
}

/** Links to directories are not followed, since they may loop. */
async function filesUnder(directory: string): Promise<string[]> {
  const found: string[] = [];
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    const path = join(directory, entry.name);
    if (entry.isDirectory()) found.push(...(await filesUnder(path)));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) found.push(path);
  }
  return found.sort();
}

const CAUSES: Record<string, string> = {
  ENOENT: 'There is no such file or directory.',
  EACCES: 'You may not read it.',
};

/** The text of a file, of each manifest under a directory, or of standard input for `-`. */
export async function* readFiles(path: string, stdin: () => AsyncIterable<Buffer>): AsyncGenerator<TextFile> {
  if (/^https?:\/\//.test(path)) {
    throw unreadable(path, 'berth reads no URLs. Download it, or pipe it to -f -.');
  }
  try {
    if (path === '-') return yield await readText('<stdin>', stdin());
    const files = (await stat(path)).isDirectory() ? await filesUnder(path) : [path];
    if (files.length === 0) throw unreadable(path, 'It holds no .yaml, .yml or .json file.');
    for (const file of files) yield await readText(file, createReadStream(file));
  } catch (error) {
    if (error instanceof ConfigurationError) throw error;
    const { code = '', path: culprit = path } = error as NodeJS.ErrnoException;
    throw unreadable(culprit, CAUSES[code] ?? messageOf(error));
  }
}
