/** As many Services as Kubernetes supports in one cluster, with room for 100 values in each. */
const MAX_SERVICES = 10_000;
const MAX_VALUES = 1_000_000;

/** A long string counts as several values. */
const CHARACTERS_PER_VALUE = 32;

const over = (limit: number, what: string): string =>
  `The manifests hold more than ${limit.toLocaleString('en-US')} ${what}. Plan them in parts.`;

/** Every Service is kept until the report is printed. This bounds their total size, with aliases written out. */
export class Allowance {
  #services = 0;
  #values = 0;

  /** Counts a Service. Returns a message if the manifests are now past a limit. */
  spend(service: object): string | undefined {
    if (++this.#services > MAX_SERVICES) return over(MAX_SERVICES, 'Services');
    const pending = [service];
    for (let next = pending.pop(); next; next = pending.pop()) {
      for (const [key, value] of Object.entries(next) as [string, unknown][]) {
        const characters = key.length + (typeof value === 'string' ? value.length : 0);
        this.#values += 1 + Math.floor(characters / CHARACTERS_PER_VALUE);
        if (typeof value === 'object' && value !== null) pending.push(value);
      }
      if (this.#values > MAX_VALUES) return over(MAX_VALUES, 'values in Services');
    }
    return undefined;
  }
}
