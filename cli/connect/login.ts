import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { OrganizationsClient } from '@aws-sdk/client-organizations';
import { STSClient } from '@aws-sdk/client-sts';
import { assumeRole } from '../../shared/aws/accounts.ts';
import type { Login } from '../../shared/commands/scan/context.ts';
import type { CallContext } from '../../shared/core/retry.ts';
import { awsClients, type AwsConfig } from './aws-clients.ts';

export function loginWith(config: AwsConfig, ctx: CallContext): Login {
  return {
    region: config.region,
    clients: (region) => {
      const regional = { ...config, region };
      return {
        ...awsClients(regional),
        autoScaling: new AutoScalingClient(regional),

        organizations: new OrganizationsClient(regional),
      };
    },
    assume: (roleArn) => {
      const sts = new STSClient(config);
      // A client's own provider remembers the credentials, and renews them before they expire.
      const assumed = new STSClient({ ...config, credentials: () => assumeRole(ctx, sts, roleArn) });
      return loginWith({ ...config, credentials: assumed.config.credentials }, ctx);
    },
  };
}
