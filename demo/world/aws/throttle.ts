type Bucket = [name: string, burst: number, refillPerSecond: number];

/** The buckets that a call draws on, as AWS documents them. EC2 has one for each action. */
function bucketsOf(service: string, action: string, input: object): Bucket[] {
  const read = action.startsWith('Describe');
  if (service === 'ec2') {
    if (read && Object.values(input).every((value) => value === undefined)) return [[`${action}*`, 50, 10]];
    if (read) return [[action, 100, 20]];
    return [action.endsWith('Tags') ? [action, 100, 10] : [action, 50, 5]];
  }
  if (service !== 'elb' && service !== 'classic') return [];
  const all: Bucket = ['all', 40, 10];
  if (read) return [all, ['read', 200, 50]];
  if (action === 'CreateLoadBalancer' || action === 'SetSubnets') return [all, ['intensive', 10, 0.2]];
  return [all, action.endsWith('egisterTargets') ? ['registration', 20, 4] : ['write', 20, 3]];
}

export class TokenBuckets {
  #levels = new Map<string, { tokens: number; time: number }>();

  /** Takes a token from each of the call's buckets, or from none. */
  admit(now: number, service: string, action: string, input: object) {
    const levels = bucketsOf(service, action, input).map(([name, burst, refill]) => {
      const key = `${service} ${name}`;
      const last = this.#levels.get(key) ?? { tokens: burst, time: now };
      const level = { tokens: Math.min(burst, last.tokens + ((now - last.time) * refill) / 1000), time: now };
      this.#levels.set(key, level);
      return level;
    });
    if (levels.some(({ tokens }) => tokens < 1 - 1e-9)) return false;
    for (const level of levels) level.tokens--;
    return true;
  }
}
