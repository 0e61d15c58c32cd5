import type { Settings } from '../core/settings.ts';

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

/** The Kubernetes group of the access entries that the stack makes. */
export const RBAC_GROUP = 'berth';

const clusterUid: PolicyRule = {
  apiGroups: [''],
  resources: ['namespaces'],
  resourceNames: ['kube-system'],
  verbs: ['get'],
};

/** Exactly the requests that berth makes. */
export const RBAC_RULES: Record<Settings['mode'], PolicyRule[]> = {
  controller: [
    clusterUid,
    { apiGroups: [''], resources: ['services'], verbs: ['get', 'list', 'watch'] },
    { apiGroups: [''], resources: ['nodes'], verbs: ['list', 'watch'] },
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: ['list', 'watch'] },
    { apiGroups: [''], resources: ['pods'], verbs: ['get', 'list'] },
    { apiGroups: [''], resources: ['services/status', 'pods/status'], verbs: ['patch'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  ],
  sweeper: [
    clusterUid,
    { apiGroups: [''], resources: ['services'], verbs: ['get', 'list'] },
    { apiGroups: [''], resources: ['nodes'], verbs: ['list'] },
  ],
};
