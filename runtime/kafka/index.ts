// Everything that the rest of the runtime knows of Kafka. Pool threads import records/index.ts instead.
export { createKafkaClient } from './client.ts'
export type * from './contract.ts'
export { FencedError, KafkaRefusal } from './errors.ts'
export type * from './fetch/contract.ts'
export type * from './group/contract.ts'
export type { RecordHeader } from './records/index.ts'
export { runsOf } from './runs-of.ts'
export { clientPropertyProblems, type PropertyProblem } from './security/problems.ts'
