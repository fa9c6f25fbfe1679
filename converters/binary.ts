import { BadRecordError, defineConfig, defineConverter } from '../sdk/index.ts'
import type { ConverterDefinition, PrimitiveType, Schema, Value } from '../sdk/index.ts'

function binaryConverter(
  name: string,
  type: PrimitiveType,
  doc: string,
  read: (bytes: Buffer) => Value,
): ConverterDefinition {
  const schema: Schema = { type, optional: true }
  return defineConverter({
    name: `org.apache.kafka.connect.converters.${name}Converter`,
    doc,
    roles: ['key', 'value', 'header'],
    config: defineConfig({}),
    create: () => (bytes) => ({ schema, value: bytes === null ? null : read(bytes) }),
  })
}

function numberConverter(
  name: string,
  type: PrimitiveType,
  length: number,
  read: (bytes: Buffer) => Value,
): ConverterDefinition {
  return binaryConverter(name, type, `Reads ${length} bytes, big-endian, as ${type}.`, (bytes) => {
    if (bytes.length === length) return read(bytes)
    throw new BadRecordError(`${name}Converter needs exactly ${length} bytes, but there are ${bytes.length}`)
  })
}

export const binaryConverters: readonly ConverterDefinition[] = [
  binaryConverter('ByteArray', 'bytes', 'Passes the bytes on as they are.', (bytes) => bytes),
  binaryConverter('Boolean', 'boolean', 'Reads one byte, 0 or 1, as a boolean.', (bytes) => {
    if (bytes.length === 1 && bytes.readUInt8() <= 1) return bytes[0] === 1
    throw new BadRecordError('BooleanConverter needs exactly one byte, which is 0 or 1')
  }),
  numberConverter('Short', 'int16', 2, (bytes) => bytes.readInt16BE()),
  numberConverter('Integer', 'int32', 4, (bytes) => bytes.readInt32BE()),
  numberConverter('Long', 'int64', 8, (bytes) => bytes.readBigInt64BE()),
  numberConverter('Float', 'float32', 4, (bytes) => bytes.readFloatBE()),
  numberConverter('Double', 'float64', 8, (bytes) => bytes.readDoubleBE()),
]
