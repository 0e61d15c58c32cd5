import { DescribeAccountLimitsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { allPages, type Aws } from './call.ts';

/** ELB's quotas in this account and region, by names such as `network-load-balancers`. */
export async function readQuotas(aws: Aws): Promise<Map<string, number>> {
  const pages = await allPages(aws, aws.elb, (Marker) => new DescribeAccountLimitsCommand({ Marker }));
  const limits = pages.flatMap((page) => page.Limits ?? []);
  return new Map(limits.map(({ Name = '', Max }) => [Name, Number(Max)]));
}
