import { DescribeAccountLimitsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { allPages, call, type Aws } from './call.ts';

/** ELB's quotas in this account and region, by names such as `network-load-balancers`. */
export async function readQuotas(aws: Aws): Promise<Map<string, number>> {
  const limits = await allPages(async (Marker) => {
    const page = await call(aws, aws.elb, new DescribeAccountLimitsCommand({ Marker }));
    return [page.Limits, page.NextMarker];
  });
  return new Map(limits.map(({ Name = '', Max }) => [Name, Number(Max)]));
}
