import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import type { EndpointSlice, Service, ServiceName } from '../../model/kubernetes.ts';
import { fullName } from '../../model/service.ts';
import { portIn } from '../../targets/wanted.ts';

/** The ports that Kubernetes will list in a slice. A named one can be told only if the Service has it already. */
function slicePorts(slice: EndpointSlice, before: Service, after: Service): EndpointSlice['ports'] {
  return after.spec.ports.flatMap(({ name, targetPort }) => {
    const old = before.spec.ports.find((each) => each.targetPort === targetPort);
    const port = old ? portIn(slice, old.name) : targetPort;
    return typeof port === 'number' ? { name, port } : [];
  });
}

/** The cluster as it would be with only these Services, as they are given. */
export class Preview extends ClusterSnapshot {
  override readonly services: () => Promise<Service[]>;
  readonly #live: ClusterSnapshot;
  readonly #edits: ReadonlyMap<string, { before?: Service; after: Service }>;

  constructor(live: ClusterSnapshot, edits: { before?: Service; after: Service }[]) {
    super(live.settings, live.cluster, live.inventory);
    this.#live = live;
    this.#edits = new Map(edits.map((edit) => [fullName(edit.after), edit]));
    this.services = async () => edits.map(({ after }) => after);
  }

  override readonly nodes: ClusterSnapshot['nodes'] = () => this.#live.nodes();

  override readonly targetInstances: ClusterSnapshot['targetInstances'] = () => this.#live.targetInstances();

  override async slices(service: ServiceName): Promise<EndpointSlice[]> {
    const slices = await this.#live.slices(service);
    const { before, after } = this.#edits.get(fullName(service)) ?? {};
    if (!before || !after || before === after) return slices;
    return slices.map((slice) => ({ ...slice, ports: slicePorts(slice, before, after) }));
  }
}
