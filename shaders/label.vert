uniform vec4 box;  // Left, top, width and height, in clip space.
out vec2 uv;

void main() {
    uv = vec2(gl_VertexID >> 1, gl_VertexID & 1);
    gl_Position = vec4(box.xy + uv * box.zw, 0.0, 1.0);
}
