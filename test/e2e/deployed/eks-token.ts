import assert from 'node:assert/strict';
import { createHash, createHmac } from 'node:crypto';

const PREFIX = 'k8s-aws-v1.';
const LIFETIME_MS = 15 * 60 * 1000;
const PARAMETERS = new Set([
  'Action',
  'Version',
  'X-Amz-Algorithm',
  'X-Amz-Credential',
  'X-Amz-Date',
  'X-Amz-Expires',
  'X-Amz-Security-Token',
  'X-Amz-Signature',
  'X-Amz-SignedHeaders',
]);

export interface Signer {
  name: string;
  secretKey: string;
  sessionToken: string;
}

/**
 * Makes the checks of EKS's authenticator, and in the place of STS recomputes the signature, without
 * the SDK. The URL in the token is never fetched. Gives the signer, or throws the reason for a refusal.
 */
export function verifyEksToken<S extends Signer>(token: string, clusterName: string, signers: S[]): S {
  assert.ok(token.startsWith(PREFIX), `the token does not start with ${PREFIX}`);
  const encoded = token.slice(PREFIX.length);
  assert.ok(/^[\w-]+$/.test(encoded), 'the token is not unpadded base64url');
  const url = new URL(Buffer.from(encoded, 'base64url').toString());
  const query = url.searchParams;

  assert.match(url.origin + url.pathname, /^https:\/\/sts(\.[a-z0-9-]+)?\.amazonaws\.com\/$/);
  for (const name of query.keys()) assert.ok(PARAMETERS.has(name), `the query must not hold ${name}`);
  assert.equal(query.get('Action'), 'GetCallerIdentity');
  assert.equal(query.get('Version'), '2011-06-15');
  assert.equal(query.get('X-Amz-SignedHeaders'), 'host;x-k8s-aws-id');
  assert.ok(Number(query.get('X-Amz-Expires') ?? Infinity) <= 900, 'X-Amz-Expires must be at most 900');
  const date = query.get('X-Amz-Date')!.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:');
  assert.ok(Math.abs(Date.now() - Date.parse(date)) < LIFETIME_MS, `the token was signed at ${date}`);

  const [accessKey, ...scope] = query.get('X-Amz-Credential')!.split('/');
  const signer = signers.find(({ name }) => name === accessKey);
  assert.ok(signer, `nobody has the access key ${accessKey}`);
  assert.equal(scope[2], 'sts');
  assert.ok(query.get('X-Amz-Security-Token') === signer.sessionToken, 'the session token is wrong');
  const expected = signature(url, clusterName, scope, signer.secretKey);
  assert.ok(query.get('X-Amz-Signature') === expected, `the signature is not one for ${clusterName}`);
  return signer;
}

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest();

/** Signature Version 4 of a presigned GET. */
function signature(url: URL, clusterName: string, scope: string[], secretKey: string): string {
  const query = [...url.searchParams]
    .filter(([name]) => name !== 'X-Amz-Signature')
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .toSorted();
  const headers = `host:${url.host}\nx-k8s-aws-id:${clusterName}\n`;
  const request = ['GET', '/', query.join('&'), headers, 'host;x-k8s-aws-id', sha256('')].join('\n');
  const text = ['AWS4-HMAC-SHA256', url.searchParams.get('X-Amz-Date'), scope.join('/'), sha256(request)];
  return [...scope, text.join('\n')].reduce(hmac, Buffer.from(`AWS4${secretKey}`)).toString('hex');
}
