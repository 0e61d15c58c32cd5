import { GetCallerIdentityCommand } from '@aws-sdk/client-sts';
import { call } from './call.ts';
import type { Clients, VpcClients } from './clients.ts';

/** For the command line. The stack tells a function its account, so that it needs no route to STS. */
export function accountFromSts(sts: Clients['sts']): VpcClients['accountId'] {
  return async (ctx) => (await call(ctx, sts, new GetCallerIdentityCommand({}))).Account ?? '';
}
