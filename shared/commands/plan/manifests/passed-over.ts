/** Objects that other controllers give a load balancer or targets. A move to berth must not forget them. */
export interface PassedOver {
  kind: string;
  /** `namespace/name`, or the name alone if the manifest has no namespace. */
  name: string;
  file: string;
  line: number;
}

/** The API groups of each kind. Istio has a Gateway too, which makes no load balancer. */
const KINDS = new Map([
  ['Ingress', ['networking.k8s.io', 'extensions']],
  ['Gateway', ['gateway.networking.k8s.io']],
  ['TargetGroupBinding', ['elbv2.k8s.aws', 'eks.amazonaws.com']],
]);

/** The rest are only counted, which bounds the memory. */
const MOST_LISTED = 1000;

const short = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? value.slice(0, 253) : undefined;

/** An object's name and namespace, from fields that nothing has checked yet. */
export function nameOf({ metadata }: { metadata?: unknown }): { name: string; namespace?: string } {
  const { name, namespace } = (metadata ?? {}) as Record<string, unknown>;
  return { name: short(name) ?? '(unnamed)', namespace: short(namespace) };
}

export class PassedOverList {
  readonly listed: PassedOver[] = [];
  count = 0;

  consider(object: Record<string, unknown>, file: string, line: () => number): void {
    const kind = short(object.kind) ?? '';
    if (!KINDS.get(kind)?.includes(short(object.apiVersion)?.split('/')[0] ?? '')) return;
    if (++this.count > MOST_LISTED) return;
    const { name, namespace } = nameOf(object);
    this.listed.push({ kind, name: namespace ? `${namespace}/${name}` : name, file, line: line() });
  }
}
