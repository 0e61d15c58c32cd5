import { ListAccountsCommand, type OrganizationsClient } from '@aws-sdk/client-organizations';
import { AssumeRoleCommand, GetCallerIdentityCommand, type STSClient } from '@aws-sdk/client-sts';
import type { AwsCredentialIdentity } from '@smithy/types';
import { Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { allPages, call } from './call.ts';

export async function whoAmI(
  ctx: CallContext,
  sts: STSClient,
): Promise<{ account: string; partition: string }> {
  const { Account, Arn } = await call(ctx, sts, new GetCallerIdentityCommand({}));
  if (!Account) throw new Failure('transient', 'GetCallerIdentity returned no account');
  return { account: Account, partition: Arn?.split(':')[1] ?? 'aws' };
}

/** The ids of the organization's active accounts. `State` has replaced `Status`. */
export async function listAccounts(ctx: CallContext, client: OrganizationsClient): Promise<string[]> {
  const pages = await allPages(ctx, client, ListAccountsCommand, {});
  return pages
    .flatMap((page) => page.Accounts ?? [])
    .flatMap(({ Id = '', State, Status }) => ((State ?? Status) === 'ACTIVE' ? Id : []));
}

export async function assumeRole(
  ctx: CallContext,
  sts: STSClient,
  RoleArn: string,
): Promise<AwsCredentialIdentity> {
  const command = new AssumeRoleCommand({ RoleArn, RoleSessionName: 'berth-scan' });
  const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } =
    (await call(ctx, sts, command)).Credentials ?? {};
  if (!AccessKeyId || !SecretAccessKey) throw new Failure('transient', 'AssumeRole returned no credentials');
  return {
    accessKeyId: AccessKeyId,
    secretAccessKey: SecretAccessKey,
    sessionToken: SessionToken,
    expiration: Expiration,
  };
}
