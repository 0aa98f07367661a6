import { useGet } from "../api/hooks";
import type { Me, ModelChoices } from "../api/types";
import { Alert } from "../ui/Alert";
import { capitalize } from "../ui/format";
import type { ControlProps } from "./control";
import { NameInput } from "./scalarInputs";

const MODELS_PAGE = "/admin/core/modelconnection/";

/** Suggests the tenant's models. Any other name can be typed, and so can a template. */
export function ModelPicker(props: ControlProps) {
  const { data: choices } = useGet<ModelChoices>("/models");
  const placeholder = choices?.default ? `The default: ${choices.default}` : undefined;
  return (
    <>
      <NameInput {...props} schema={{ examples: choices?.models ?? [], default: placeholder }} />
      {!props.value && <ModelNeeded choices={choices} />}
    </>
  );
}

/** Says what to do if the tenant has no default model. */
export function ModelNeeded({ choices }: { choices?: ModelChoices }) {
  const isNeeded = !!choices && !choices.default;
  const { data: me } = useGet<Me>(isNeeded ? "/me" : null);
  if (!isNeeded || !me) return null;
  const [lack, page, action] = choices.models.length
    ? ["No model is the default yet.", MODELS_PAGE, "choose the default model"]
    : ["No model is set up yet.", `${MODELS_PAGE}add/`, "add a model"];
  return (
    <Alert tone="warning">
      {lack} {me.roles.includes("admin") ? <a href={page}>{capitalize(action)}</a> : `Ask an admin to ${action}`}.
    </Alert>
  );
}
