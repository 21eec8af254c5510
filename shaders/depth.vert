// For the shadow maps.

uniform mat4 camera, model;
layout(location = 0) in vec3 position;

void main() {
    gl_Position = camera * model * vec4(position, 1.0);
}
