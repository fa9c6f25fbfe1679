export { civilDate, type CivilDate } from './calendar.ts'
export { isProtobufUnsigned64, logicalType, type LogicalKind, type LogicalType } from './logical-type.ts'
export { readableJson, readableText } from './readable.ts'
export * from './union.ts'
