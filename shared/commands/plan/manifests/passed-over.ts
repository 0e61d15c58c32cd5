/** Objects that other controllers give a load balancer or targets. A move to berth must not forget them. */
export interface PassedOver {
  kind: string;
  /** `namespace/name`, or the name alone if the manifest has no namespace. */
  name: string;
  file: string;
  line: number;
}

/** By kind, its API groups. Istio has a Gateway too, which makes no load balancer. */
const KINDS = new Map([
  ['Ingress', ['networking.k8s.io', 'extensions']],
  ['Gateway', ['gateway.networking.k8s.io']],
  ['TargetGroupBinding', ['elbv2.k8s.aws', 'eks.amazonaws.com']],
]);

/** The rest are only counted, which bounds the memory. */
const MOST_LISTED = 1000;

const short = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? value.slice(0, 253) : undefined;

export class PassedOverList {
  readonly listed: PassedOver[] = [];
  count = 0;

  consider(object: unknown, file: string, line: () => number): void {
    const {
      kind = '',
      apiVersion,
      metadata,
    } = (object || {}) as { kind?: string; apiVersion?: unknown; metadata?: Record<string, unknown> | null };
    if (!KINDS.get(kind)?.includes(short(apiVersion)?.split('/')[0] ?? '')) return;
    if (++this.count > MOST_LISTED) return;
    const [namespace, name = '(unnamed)'] = [short(metadata?.namespace), short(metadata?.name)];
    this.listed.push({ kind, name: namespace ? `${namespace}/${name}` : name, file, line: line() });
  }
}
