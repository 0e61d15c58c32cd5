import { digest } from '../core/text.ts';

/**
 * - `Requested`: the command asks berth to leave the Service alone.
 * - `Holding`: berth has agreed, and only the command writes.
 * - `Serving`: berth serves the Service, while the other controller has yet to let go, or to take over.
 * - `Returned`: the Service asks for the other controller, which has yet to show that it serves the Service.
 */
export const HANDOVER_STAGES = ['Requested', 'Holding', 'Serving', 'Returned'] as const;

export type HandoverStage = (typeof HANDOVER_STAGES)[number];

/** The part of the condition's message that the controller reads. */
export interface HandoverHeader {
  verb: 'adopt' | 'hand-back';
  loadBalancerArn: string;
  hostname?: string;
  /** Whether deletion protection was off before the handover. */
  protects?: boolean;
  /** Which berth is to answer. */
  addressee: string;
  /** The fields that Kubernetes drops while the Service is between two classes. */
  spec?: { healthCheckNodePort?: number };
}

export interface Handover extends HandoverHeader {
  stage: HandoverStage;
  /** When it reached that stage. */
  since: number;
  /** The whole message, in JSON. */
  record: string;
}

/** Names the installation that is to answer a handover. */
export function addresseeOf(settings: Record<'clusterName' | 'vpcId' | 'loadBalancerClass', string>): string {
  return digest([settings.clusterName, settings.vpcId, settings.loadBalancerClass], 10);
}

/** On an NLB whose deletion protection is a handover's, and not the user's. The tag outlives the Service's record. */
export const PROTECTED_TAG = 'berth/protected-for-handover';
