import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { Lexer, parseAllDocuments } from 'yaml';
import { ConfigurationError } from '../core/failure.ts';
import { whyOverLimit } from './yaml-limits.ts';

/**
 * What a kubeconfig holds. Like kubectl, it reads only the first document. The message of its
 * `ConfigurationError` completes a sentence about the kubeconfig, and never quotes it, since it holds credentials.
 */
export function kubeconfigDocument(bytes: Uint8Array): unknown {
  const text = legacyHookDecode(bytes);
  let tokens = 0;
  for (const _ of new Lexer().lex(text)) {
    const why = whyOverLimit(text.length, ++tokens);
    if (why) throw new ConfigurationError(why);
  }
  const [document] = parseAllDocuments(text, { logLevel: 'error', uniqueKeys: false, merge: true });
  const [error] = document?.errors ?? [];
  if (error) throw new ConfigurationError(`is not valid YAML at line ${error.linePos?.[0].line}`);
  return document?.toJS();
}
