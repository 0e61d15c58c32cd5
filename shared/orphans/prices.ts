import type { Resource } from '../model/resources.ts';

/** US dollars in us-east-1, without traffic. An ALB costs as much as an NLB. Target groups, security groups and rules are free. */
const HOURLY = { classic: 0.025, network: 0.0225, publicAddress: 0.005 };
const HOURS_IN_MONTH = 730;

export const ADDRESS_DOLLARS = HOURLY.publicAddress * HOURS_IN_MONTH;

export function monthlyDollars(resource: Resource): number {
  if (resource.kind !== 'load-balancer') return 0;
  const { type, publicAddresses } = resource;
  const hourly = HOURLY[type === 'classic' ? type : 'network'] + publicAddresses * HOURLY.publicAddress;
  // Round to hundredths of a cent first, so that half a cent always rounds up.
  return Math.round(Math.round(hourly * HOURS_IN_MONTH * 10_000) / 100) / 100;
}
