/** Fields of one type, numbered on from `first`. */
function fields(type: string, names: string, first = 1): string {
  return names
    .split(' ')
    .map((name, at) => `${type} ${name} = ${first + at};`)
    .join(' ')
}

function symbols(names: string): string {
  return names
    .split(' ')
    .map((name, at) => `${name} = ${at};`)
    .join(' ')
}

const GOOGLE_TYPES = {
  calendar_period: `enum CalendarPeriod {
    ${symbols('CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR')} }`,
  color: `import "google/protobuf/wrappers.proto";
    message Color { ${fields('float', 'red green blue')} google.protobuf.FloatValue alpha = 4; }`,
  date: `message Date { ${fields('int32', 'year month day')} }`,
  datetime: `import "google/protobuf/duration.proto";
    message DateTime {
      ${fields('int32', 'year month day hours minutes seconds nanos')}
      oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
    message TimeZone { ${fields('string', 'id version')} }`,
  dayofweek: `enum DayOfWeek {
    ${symbols('DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY')} }`,
  decimal: 'message Decimal { string value = 1; }',
  expr: `message Expr { ${fields('string', 'expression title description location')} }`,
  fraction: `message Fraction { ${fields('int64', 'numerator denominator')} }`,
  interval: `import "google/protobuf/timestamp.proto";
    message Interval { ${fields('google.protobuf.Timestamp', 'start_time end_time')} }`,
  latlng: `message LatLng { ${fields('double', 'latitude longitude')} }`,
  localized_text: `message LocalizedText { ${fields('string', 'text language_code')} }`,
  money: 'message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }',
  month: `enum Month { ${symbols(
    'MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER',
  )} }`,
  phone_number: `message PhoneNumber {
    message ShortCode { ${fields('string', 'region_code number')} }
    oneof kind { string e164_number = 1; ShortCode short_code = 2; }
    string extension = 3; }`,
  postal_address: `message PostalAddress {
    int32 revision = 1;
    ${fields('string', 'region_code language_code postal_code sorting_code administrative_area locality sublocality', 2)}
    ${fields('repeated string', 'address_lines recipients', 9)}
    string organization = 11; }`,
  quaternion: `message Quaternion { ${fields('double', 'x y z w')} }`,
  timeofday: `message TimeOfDay { ${fields('int32', 'hours minutes seconds nanos')} }`,
}

function file(path: string, packageName: string, body: string): [string, string] {
  return [path, `syntax = "proto3"; package ${packageName}; ${body}`]
}

/** By path, the files that registries take as given, and so do not serve. The library brings `google/protobuf`. */
export const GIVEN_FILES: ReadonlyMap<string, string> = new Map([
  ...Object.entries(GOOGLE_TYPES).map(([name, body]) => file(`google/type/${name}.proto`, 'google.type', body)),
  file(
    'confluent/type/decimal.proto',
    'confluent.type',
    'message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }',
  ),
])
