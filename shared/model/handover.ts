import { digest } from '../core/text.ts';
import {
  type Condition,
  type Handover,
  HANDOVER_STAGES,
  type HandoverHeader,
  type Service,
} from './kubernetes.ts';

/** `berth adopt` and `berth hand-back` keep their progress in this condition, where the controller sees it too. */
export const HANDOVER_CONDITION = 'berth/Handover';

export function addresseeOf(settings: Record<'clusterName' | 'vpcId' | 'loadBalancerClass', string>): string {
  return digest([settings.clusterName, settings.vpcId, settings.loadBalancerClass], 10);
}

function headerIn(record: string): Partial<HandoverHeader> {
  try {
    return (JSON.parse(record) as Partial<HandoverHeader> | null) ?? {};
  } catch {
    return {};
  }
}

/** A condition that cannot be read holds the Service: doing nothing is the safe mistake. */
export function handoverIn({ reason, message: record = '', lastTransitionTime = '' }: Condition): Handover {
  const { verb, loadBalancerArn = '', addressee = '' } = headerIn(record);
  return {
    verb: verb === 'hand-back' ? verb : 'adopt',
    loadBalancerArn,
    addressee,
    stage: HANDOVER_STAGES.find((each) => each === reason) ?? 'Holding',
    since: Date.parse(lastTransitionTime) || 0,
    record,
  };
}

/** Whether berth must leave the Service and its resources alone. Deleting the Service ends that. */
export function isHeld({ handover, terminating }: Service): boolean {
  return !terminating && (handover?.stage === 'Requested' || handover?.stage === 'Holding');
}
