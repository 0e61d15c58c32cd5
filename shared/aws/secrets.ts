import { GetSecretValueCommand } from '@aws-sdk/client-secrets-manager';
import type { Budget } from '../retry.ts';
import { call } from './call.ts';
import type { Clients } from './clients.ts';

export async function readSecret(
  budget: Budget,
  secrets: Clients['secrets'],
  SecretId: string,
): Promise<string> {
  const { SecretString, SecretBinary } = await call(budget, secrets, new GetSecretValueCommand({ SecretId }));
  return SecretString ?? Buffer.from(SecretBinary ?? []).toString();
}
