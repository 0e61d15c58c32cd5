import type { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import type { CloudWatchClient } from '@aws-sdk/client-cloudwatch';
import type { OrganizationsClient } from '@aws-sdk/client-organizations';
import type { Clients, VpcClients } from '../../aws/clients.ts';
import type { ScalingGroup } from '../../aws/cluster-traces.ts';
import type { ElbListing, RegionAccess } from '../../aws/region.ts';
import type { Log } from '../../core/log.ts';
import type { CallContext } from '../../core/retry.ts';
import type { KubeTarget } from '../../kube/transport.ts';

export type ScanClients = VpcClients &
  Pick<Clients, 'sts'> & {
    autoScaling: AutoScalingClient;
    cloudWatch: CloudWatchClient;
    organizations: OrganizationsClient;
  };

/** One set of credentials. */
export interface Login {
  /** The region for global calls, such as listing the accounts. */
  region: string;
  clients(region: string): ScanClients;
  assume(roleArn: string): Login;
}

/** A context of the kubeconfig. Nothing is sent to it, and no plugin runs, until its transport is used. */
export interface KubeContext extends KubeTarget {
  name: string;
  /** The name of its cluster's entry. */
  cluster: string;
  /** Whether the user named the context with `--context`. */
  chosen: boolean;
}

export interface ScanContext {
  ctx: CallContext;
  log: Log;
  contexts: KubeContext[];
  /** The file that the user has named, which the printed commands must name too. */
  kubeconfig?: string;
}

export interface Place {
  account: string;
  region: string;
  profile?: string;
}

export interface RegionContext extends ScanContext, Place {
  /** Paced to half of ELB's rate limit. */
  aws: RegionAccess;
  elb: ElbListing;
  vpcOwners: Map<string, string>;
  scalingGroups: () => Promise<ScalingGroup[]>;
}
