import { awsError } from './faults.ts';
import type { Fault } from './proxy.ts';

/** Keeps what moto has no API for: EKS's access entries, and a function's recursion setting. */
export class MotoGaps {
  /** By principal. */
  readonly accessEntries = new Map<string, any>();
  /** By function. */
  readonly recursion = new Map<string, string>();

  readonly fault: Fault = (call, forward) => {
    const reply = (body: object) => ({
      status: 200,
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const { action, params } = call;
    const [, fn] = /\/functions\/([^/]+)\/recursion-config/.exec(action) ?? [];
    if (fn) {
      if (params.RecursiveLoop) this.recursion.set(fn, params.RecursiveLoop);
      return reply({ RecursiveLoop: this.recursion.get(fn) ?? 'Terminate' });
    }
    const [, method, clusterName, id] =
      /^(\w+) \/clusters\/([^/]+)\/access-entries\/?([^?]*)/.exec(action) ?? [];
    if (!method) return forward();
    const principal = id ? decodeURIComponent(id) : params.principalArn;
    if (method === 'POST') {
      this.accessEntries.set(principal, { ...params, clusterName, createdAt: 0, modifiedAt: 0 });
    }
    const accessEntry = this.accessEntries.get(principal);
    if (method === 'DELETE') this.accessEntries.delete(principal);
    return accessEntry ? reply({ accessEntry }) : awsError(call, 'ResourceNotFoundException', 404);
  };
}
