import { GetSecretValueCommand } from '@aws-sdk/client-secrets-manager';
import type { CallContext } from '../core/retry.ts';
import { call } from './call.ts';
import type { Clients } from './clients.ts';

export async function readSecret(
  ctx: CallContext,
  secrets: Clients['secrets'],
  SecretId: string,
): Promise<Uint8Array> {
  const { SecretString, SecretBinary } = await call(ctx, secrets, new GetSecretValueCommand({ SecretId }));
  return SecretBinary ?? Buffer.from(SecretString ?? '');
}
