import { Fragment, type VNode } from 'preact';

/** An event type's name, which may wrap after a dot or an underscore. */
export function TypeName({ name }: { name: string }): VNode {
  return (
    <>
      {name.split(/(?<=[._])(?=[a-z\d])/).map((part, index) => (
        <Fragment key={index}>
          {index > 0 && <wbr />}
          {part}
        </Fragment>
      ))}
    </>
  );
}
