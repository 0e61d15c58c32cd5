import { type Annotation, ANNOTATIONS, AWS_PREFIX } from '../../shared/annotations/annotations.ts';

const DECLARED = Object.values(ANNOTATIONS) as Annotation<unknown>[];
const nameOf = ({ name, suffix }: Annotation<unknown>) =>
  suffix ? `${name}.${suffix.pattern.test('80') ? '80' : 'TCP-80'}` : name;

export const NAMES = DECLARED.map(nameOf);
export const ONE_PER_PARSER = [
  ...new Map(DECLARED.map((each) => [each.parser.accepts, nameOf(each)])).values(),
];

/** Each way in which the start of a name leads to a search of the rest. */
export const NAME_STARTS = [AWS_PREFIX, 'target-group-attributes.', 'quic-enabled-ports.'];
