import type { CoreV1Event, V1Condition, V1Service } from '@kubernetes/client-node';
import type { ApiServer, User } from './api-server.ts';
import { Child } from './child.ts';
import { program } from './programs.ts';

/** A name is `name` in the default namespace, or `namespace/name`. */
function locate(name: string): [namespace: string, name: string] {
  return name.includes('/') ? (name.split('/') as [string, string]) : ['default', name];
}

export function pathOf(kind: 'services' | 'pods', name: string): string {
  const [namespace, own] = locate(name);
  return `/api/v1/namespaces/${namespace}/${kind}/${own}`;
}

/** The cluster as its administrator sees it. No kubelet runs, so Nodes and Pods are only objects. */
export class Cluster {
  readonly api: ApiServer;

  constructor(api: ApiServer) {
    this.api = api;
  }

  async send<T = any>(method: string, path: string, body?: object, patch?: string): Promise<T> {
    const reply = await this.api.call(method, path, body, patch);
    if (reply.status >= 300) throw new Error(`${method} ${path} answered ${reply.status}: ${reply.body}`);
    return JSON.parse(reply.body);
  }

  kubectl(args: string[], { input = '', user = 'admin' as User } = {}): Promise<string> {
    const flags = [`--kubeconfig=${this.api.kubeconfig(user)}`, `--cache-dir=${this.api.dir}/kubectl`];
    return new Child(`kubectl ${args.join(' ')}`, program('kubectl'), [...flags, ...args], {
      input,
    }).output();
  }

  async createService(service: V1Service): Promise<V1Service> {
    const namespace = service.metadata?.namespace ?? 'default';
    if (namespace !== 'default') {
      await this.api.call('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    }
    return this.send('POST', `/api/v1/namespaces/${namespace}/services`, service);
  }

  /** `null` if there is none. */
  async findService(name: string): Promise<V1Service | null> {
    const reply = await this.api.call('GET', pathOf('services', name));
    if (reply.status === 404) return null;
    if (reply.status !== 200) throw new Error(`Reading ${name} answered ${reply.status}: ${reply.body}`);
    return JSON.parse(reply.body);
  }

  service(name: string): Promise<V1Service> {
    return this.send('GET', pathOf('services', name));
  }

  /** A merge patch: a list is replaced, and `null` removes a key. */
  patchService(name: string, patch: object): Promise<V1Service> {
    return this.send('PATCH', pathOf('services', name), patch);
  }

  async deleteService(name: string): Promise<void> {
    await this.send('DELETE', pathOf('services', name));
  }

  /** Deletes it and strips its finalizers, which strands whatever a stopped controller made for it. */
  async forceDeleteService(name: string): Promise<void> {
    await this.api.call('DELETE', pathOf('services', name));
    await this.api.call('PATCH', pathOf('services', name), { metadata: { finalizers: null } });
  }

  async readyCondition(name: string): Promise<V1Condition | undefined> {
    return (await this.service(name)).status?.conditions?.find(({ type }) => type === 'berth/Ready');
  }

  async events(name: string): Promise<CoreV1Event[]> {
    const [namespace, own] = locate(name);
    const path = `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name=${own}`;
    return (await this.send('GET', path)).items;
  }

  async warnings(name: string): Promise<string[]> {
    return (await this.events(name)).filter(({ type }) => type === 'Warning').map(({ message }) => message!);
  }

  /** Removes what tests make. Namespaces and roles stay. */
  async empty(): Promise<void> {
    for (const { metadata } of (await this.send('GET', '/api/v1/services')).items) {
      if (metadata.name !== 'kubernetes') {
        await this.forceDeleteService(`${metadata.namespace}/${metadata.name}`);
      }
    }
    for (const { metadata } of (await this.send('GET', '/api/v1/namespaces')).items) {
      if (metadata.name.startsWith('kube-')) continue;
      const within = `namespaces/${metadata.name}`;
      await this.send('DELETE', `/api/v1/${within}/pods?gracePeriodSeconds=0`);
      await this.send('DELETE', `/api/v1/${within}/events`);
      await this.send('DELETE', `/apis/discovery.k8s.io/v1/${within}/endpointslices`);
      await this.send('DELETE', `/apis/networking.k8s.io/v1/${within}/ingresses`);
    }
    await this.send('DELETE', '/api/v1/nodes');
  }
}
