import ipaddr from 'ipaddr.js';

export const isIpv6 = (text: string) => text.includes(':');

const ranges = new Map<string, { first: bigint; last: bigint }>();

/** The span of a CIDR or of a single address. */
function range(text: string) {
  let found = ranges.get(text);
  if (!found) {
    const width = isIpv6(text) ? 128 : 32;
    const [address, bits] = ipaddr.parseCIDR(text.includes('/') ? text : `${text}/${width}`);
    const value = address.toByteArray().reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
    const hosts = (1n << BigInt(width - bits)) - 1n;
    ranges.set(text, (found = { first: value & ~hosts, last: value | hosts }));
  }
  return found;
}

/** Whether `cidr` holds all of `inner`, an address or another CIDR. */
export function contains(cidr: string, inner: string) {
  if (isIpv6(cidr) !== isIpv6(inner)) return false;
  const [outside, inside] = [range(cidr), range(inner)];
  return outside.first <= inside.first && inside.last <= outside.last;
}

export function nthAddress(cidr: string, offset: number) {
  const value = range(cidr).first + BigInt(offset);
  const bytes = Buffer.from(value.toString(16).padStart(isIpv6(cidr) ? 32 : 8, '0'), 'hex');
  return ipaddr.fromByteArray([...bytes]).toString();
}

/** The CIDR as EC2 stores it, without host bits; undefined if EC2 would call it malformed. */
export function canonicalCidr(text: string, ipv6: boolean) {
  const valid = ipv6 ? ipaddr.IPv6.isValidCIDR(text) : ipaddr.IPv4.isValidCIDRFourPartDecimal(text);
  return valid ? `${nthAddress(text, 0)}/${Number(text.split('/')[1])}` : undefined;
}
